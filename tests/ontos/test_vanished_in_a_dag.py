"""A DAG holds its load when Ontos erases a failing rule, and its alert names every rule that went."""

from airflow_provider_ontos_dq import Override


def test_the_load_waits_until_the_removal_is_waived(world):
    world.use_real_data()
    for name, rule in (("nobody", "customer_id IS NULL"), ("everybody", "customer_id IS NOT NULL")):
        world.ontos.add_rule_in_the_form(world.customers, name=name, rule=rule)
    alerts = []
    notify = {"notify": lambda context: alerts.append(context["dq"]), "notify_on": "change"}
    run = world.run(**notify)
    assert run.states["load"] == "upstream_failed"

    world.ontos.contracts.save_rules(world.customers, [])
    run.clear("dq.compile")
    assert run.finish().states["load"] == "upstream_failed"
    assert alerts[-1].removed == ("customers.customer_id.everybody",)
    assert "A blocking rule did not run: customers.customer_id.nobody" in alerts[-1].summary

    waiver = Override("customers.customer_id.nobody", severity="warning", reason="It was a mistake")
    loads = [world.run(overrides=overrides).states["load"] for overrides in (None, [waiver], None)]
    assert loads == ["upstream_failed", "success", "success"]
