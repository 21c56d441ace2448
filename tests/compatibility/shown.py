"""Which of a release's members are promised: those that its manual or its example DAGs show as code."""

import re

MEMBERS = ("methods", "attributes")


def shown_members(interface, checkout):
    """Return the names of the members in a recorded interface that the checkout's manual or examples show.

    A member is shown by ``.name`` or ``def name``. One that holds an argument is also shown by that argument's name.
    """
    manual = "".join(page.read_text() for page in (checkout / "README.md", *checkout.glob("docs/**/*.md")))
    code = re.findall(r"```python.*?```", manual, re.S) + [f.read_text() for f in checkout.glob("example_dags/*.py")]
    spans = re.findall(r"`([^`\n]+)`", re.sub(r"```.*?```", "", manual, flags=re.S))
    shown = set(re.findall(r"(?:\.|def )(\w+)", "\n".join(code + spans)))
    shown |= set(spans) & {name for each in interface["names"].values() for name in each["parameters"]}
    members = {name for each in interface["names"].values() for kind in MEMBERS for name in each.get(kind, ())}
    return sorted(shown & members.union(*interface["instance_attributes"].values()))


def promised(interface, shown):
    """Return a recorded interface without the members that are not shown."""

    def only_shown(members):
        return {name: value for name, value in members.items() if name in shown}

    return interface | {
        "names": {
            path: {key: only_shown(value) if key in MEMBERS else value for key, value in described.items()}
            for path, described in interface["names"].items()
        },
        "instance_attributes": {cls: only_shown(names) for cls, names in interface["instance_attributes"].items()},
    }
