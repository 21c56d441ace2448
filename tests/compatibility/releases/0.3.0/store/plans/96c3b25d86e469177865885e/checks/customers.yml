# DQX checks for main.sales.customers, from plan 96c3b25d86e469177865885e. Generated: change the shapes, not this file.
# customers.schema: only the gate runs this table rule.
- name: customers.customer_id.minCount
  criticality: error
  check:
    function: is_not_null
    arguments:
      column: customer_id
  message_expr: '''customer_id must have a value.'''
  user_metadata:
    shape: https://example.com/sales#CustomerShape
    class: https://example.com/sales#Customer
    property: https://example.com/sales#customerId
    constraint: sh:minCount
    severity: error
    dimension: completeness
- name: customers.customer_id.unique
  criticality: error
  check:
    function: is_unique
    arguments:
      columns:
      - customer_id
  message_expr: '''customer_id must be unique.'''
  user_metadata:
    shape: https://example.com/sales#CustomerShape
    class: https://example.com/sales#Customer
    property: https://example.com/sales#customerId
    constraint: dq:unique
    severity: error
    dimension: uniqueness
- name: customers.email.minCount
  criticality: error
  check:
    function: is_not_null
    arguments:
      column: email
  message_expr: '''email must have a value.'''
  user_metadata:
    shape: https://example.com/sales#CustomerShape
    class: https://example.com/sales#Customer
    property: https://example.com/sales#email
    constraint: sh:minCount
    severity: error
    dimension: completeness
- name: customers.email.pattern
  criticality: error
  check:
    function: regex_match
    arguments:
      column: email
      regex: ^[^ @]+@[^ @]+\.[a-z]+\z
  message_expr: '''Not an email address'''
  user_metadata:
    shape: https://example.com/sales#CustomerShape
    class: https://example.com/sales#Customer
    property: https://example.com/sales#email
    constraint: sh:pattern
    severity: error
    dimension: conformity
- name: customers.name.maxLength
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: '`name` IS NULL OR length(`name`) <= 80'
      name: check
  message_expr: '''name must have at most 80 characters.'''
  user_metadata:
    shape: https://example.com/sales#CustomerShape
    class: https://example.com/sales#Customer
    property: https://example.com/sales#name
    constraint: sh:maxLength
    severity: error
    dimension: conformity
- name: customers.name.minLength
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: '`name` IS NULL OR length(`name`) >= 1'
      name: check
  message_expr: '''name must not be empty.'''
  user_metadata:
    shape: https://example.com/sales#CustomerShape
    class: https://example.com/sales#Customer
    property: https://example.com/sales#name
    constraint: sh:minLength
    severity: error
    dimension: conformity
- name: customers.tier.in
  criticality: warn
  check:
    function: is_in_list
    arguments:
      column: tier
      allowed:
      - '''gold'''
      - '''silver'''
      - '''bronze'''
  message_expr: '''tier must be one of ( "gold" "silver" "bronze" ).'''
  user_metadata:
    shape: https://example.com/sales#CustomerShape
    class: https://example.com/sales#Customer
    property: https://example.com/sales#tier
    constraint: sh:in
    severity: warning
    dimension: conformity
