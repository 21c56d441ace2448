# DQX checks for main.sales.orders, from plan cc879d59d8770980cdb5a39c. Generated: change the shapes, not this file.
# orders.amount.datatype: holds by its type.
# orders.schema: only the gate runs this table rule.
- name: orders.amount.maxInclusive
  criticality: error
  check:
    function: is_not_greater_than
    arguments:
      column: amount
      limit: 10000.00BD
  message_expr: '''amount must be at most 10000.'''
  user_metadata:
    shape: https://example.com/sales#OrderShape
    class: https://example.com/sales#Order
    property: https://example.com/sales#amount
    constraint: sh:maxInclusive
    severity: error
    dimension: conformity
- name: orders.amount.minInclusive
  criticality: error
  check:
    function: is_not_less_than
    arguments:
      column: amount
      limit: 0.00BD
  message_expr: '''amount must be at least 0.'''
  user_metadata:
    shape: https://example.com/sales#OrderShape
    class: https://example.com/sales#Order
    property: https://example.com/sales#amount
    constraint: sh:minInclusive
    severity: error
    dimension: conformity
- name: orders.customer_id.minCount
  criticality: error
  check:
    function: is_not_null
    arguments:
      column: customer_id
  message_expr: '''customer_id must have a value.'''
  user_metadata:
    shape: https://example.com/sales#OrderShape
    class: https://example.com/sales#Order
    property: https://example.com/sales#placedBy
    constraint: sh:minCount
    severity: error
    dimension: completeness
- name: orders.order_id.minCount
  criticality: error
  check:
    function: is_not_null
    arguments:
      column: order_id
  message_expr: '''order_id must have a value.'''
  user_metadata:
    shape: https://example.com/sales#OrderShape
    class: https://example.com/sales#Order
    property: https://example.com/sales#orderId
    constraint: sh:minCount
    severity: error
    dimension: completeness
- name: orders.order_id.unique
  criticality: error
  check:
    function: is_unique
    arguments:
      columns:
      - order_id
  message_expr: '''order_id must be unique.'''
  user_metadata:
    shape: https://example.com/sales#OrderShape
    class: https://example.com/sales#Order
    property: https://example.com/sales#orderId
    constraint: dq:unique
    severity: error
    dimension: uniqueness
- name: orders.status.in
  criticality: error
  check:
    function: is_in_list
    arguments:
      column: status
      allowed:
      - '''placed'''
      - '''shipped'''
      - '''returned'''
  message_expr: '''status must be one of ( "placed" "shipped" "returned" ).'''
  user_metadata:
    shape: https://example.com/sales#OrderShape
    class: https://example.com/sales#Order
    property: https://example.com/sales#status
    constraint: sh:in
    severity: error
    dimension: conformity
