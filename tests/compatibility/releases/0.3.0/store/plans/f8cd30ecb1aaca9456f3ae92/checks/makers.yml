# DQX checks for main.stock.makers, from plan f8cd30ecb1aaca9456f3ae92. Generated: change the shapes, not this file.
# makers.schema: only the gate runs this table rule.
- name: makers.name.minCount
  criticality: error
  check:
    function: is_not_null
    arguments:
      column: name
  message_expr: '''name must have a value.'''
  user_metadata:
    shape: urn:stock:MakerShape
    rule: makers.name.primaryKey
    class: urn:stock:Maker
    property: urn:stock:name
    constraint: sh:minCount
    severity: error
    dimension: completeness
- name: makers.primaryKey
  criticality: error
  check:
    function: is_unique
    arguments:
      columns:
      - name
  message_expr: '''The primary key (name) must be unique.'''
  user_metadata:
    rule: makers.primaryKey
    constraint: odcs:primaryKey
    severity: error
    dimension: uniqueness
