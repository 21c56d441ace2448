# DQX checks for main.stock.parts, from plan f8cd30ecb1aaca9456f3ae92. Generated: change the shapes, not this file.
# parts.code.nodeKind: holds by its type.
# parts.in_order: only the gate runs this table rule.
# parts.low.datatype: holds by its type.
# parts.schema: only the gate runs this table rule.
# parts.some_rows: only the gate runs this table rule.
# Not checked: odcs:text of prose. A text rule cannot be run. To check it, state it as a metric or a query. The stock is counted every year.
# Not checked: sh:sparql of urn:stock:PartShape. The query uses a variable as a predicate, which cannot run on a table. Write it without that, or as a SQL rule in the contract.
- name: parts.code.disjoint
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: '`code` IS NULL OR NOT (`label` IS NOT NULL AND `code` = `label`)'
      name: check
  message_expr: '''code must differ from label.'''
  user_metadata:
    shape: urn:stock:PartShape
    class: urn:stock:Part
    property: urn:stock:code
    constraint: sh:disjoint
    severity: error
    dimension: consistency
- name: parts.code.pattern
  criticality: error
  check:
    function: regex_match
    arguments:
      column: code
      regex: ^[Pp]
  message_expr: '''code must match "^p" ; sh:flags "i".'''
  user_metadata:
    shape: urn:stock:PartShape
    class: urn:stock:Part
    property: urn:stock:code
    constraint: sh:pattern
    severity: error
    dimension: conformity
- name: parts.code.required
  criticality: error
  check:
    function: is_not_null
    arguments:
      column: code
  message_expr: '''code must have a value.'''
  user_metadata:
    rule: parts.code.primaryKey
    constraint: odcs:required
    severity: error
    dimension: completeness
- name: parts.high.or
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: '`high` IS NULL OR ((`high` >= 1 AND `high` <= 9) OR `high` IN (20))'
      name: check
  message_expr: '''high must conform to at least one of ( [ sh:maxInclusive 9 ; sh:minExclusive 0 ] [ sh:in ( 20 ) ] [ sh:in ( ) ] ).'''
  user_metadata:
    shape: urn:stock:PartShape
    class: urn:stock:Part
    property: urn:stock:high
    constraint: sh:or
    severity: error
    dimension: conformity
- name: parts.label.labelled
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: '`label` IS NOT NULL AND (`label` IS NULL OR NOT (`label` IN ('''', ''?'')))'
      name: check
  message_expr: '''The share of rows with no label must be less than 10%.'''
  user_metadata:
    rule: labelled
    constraint: odcs:missingValues
    severity: error
    dimension: completeness
    threshold: mustBeLessThan 10%
- name: parts.label.not
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: '`label` IS NULL OR NOT (`label` IN (''?''))'
      name: check
  message_expr: '''label must not conform to [ sh:in ( "?" ) ].'''
  user_metadata:
    shape: urn:stock:PartShape
    class: urn:stock:Part
    property: urn:stock:label
    constraint: sh:not
    severity: error
    dimension: conformity
- name: parts.label.xone
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: '`label` IS NULL OR CASE WHEN length(`label`) >= 4 THEN 1 ELSE 0 END + CASE WHEN `label` RLIKE ''t\\z'' THEN 1 ELSE 0 END = 1'
      name: check
  message_expr: '''label must conform to exactly one of ( [ sh:minLength 4 ] [ sh:pattern "t$" ] ).'''
  user_metadata:
    shape: urn:stock:PartShape
    class: urn:stock:Part
    property: urn:stock:label
    constraint: sh:xone
    severity: error
    dimension: conformity
- name: parts.low.equals
  criticality: warn
  check:
    function: sql_expression
    arguments:
      expression: (`low` IS NULL OR (`high` IS NOT NULL AND `low` = `high`)) AND (`high` IS NULL OR (`low` IS NOT NULL AND `high` = `low`))
      name: check
  message_expr: '''low must equal high.'''
  user_metadata:
    shape: urn:stock:PartShape
    class: urn:stock:Part
    property: urn:stock:low
    constraint: sh:equals
    severity: info
    dimension: consistency
- name: parts.low.lessThan
  criticality: warn
  check:
    function: sql_expression
    arguments:
      expression: '`low` IS NULL OR (`high` IS NULL OR `low` < `high`)'
      name: check
  message_expr: '''low must be less than high.'''
  user_metadata:
    shape: urn:stock:PartShape
    class: urn:stock:Part
    property: urn:stock:low
    constraint: sh:lessThan
    severity: info
    dimension: consistency
- name: parts.low.multipleOf
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: '`low` IS NULL OR (NOT (try_cast(`low` AS STRING) RLIKE ''[.][0-9]{0}[0-9]*[1-9]'') AND coalesce(try_cast(try_cast(`low` AS STRING) AS decimal(38,0)) % 2BD = 0, false))'
      name: check
  message_expr: '''low must be a multiple of 2.'''
  user_metadata:
    rule: parts.low.multipleOf
    constraint: odcs:multipleOf
    severity: error
    dimension: conformity
- name: parts.made_on.format
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: '`made_on` IS NULL OR try_to_timestamp(`made_on`, ''dd.MM.yyyy'') IS NOT NULL'
      name: check
  message_expr: '''made_on must be in the format dd.MM.yyyy.'''
  user_metadata:
    rule: parts.made_on.format
    constraint: odcs:format
    severity: error
    dimension: conformity
- name: parts.maker.class
  criticality: error
  check:
    function: foreign_key
    arguments:
      columns:
      - maker
      ref_columns:
      - name
      ref_table: main.stock.makers
  message_expr: '''maker must be a known Maker.'''
  user_metadata:
    shape: urn:stock:PartShape
    class: urn:stock:Part
    property: urn:stock:maker
    constraint: sh:class
    severity: error
    dimension: consistency
- name: parts.primaryKey
  criticality: error
  check:
    function: is_unique
    arguments:
      columns:
      - code
  message_expr: '''The primary key (code) must be unique.'''
  user_metadata:
    rule: parts.primaryKey
    constraint: odcs:primaryKey
    severity: error
    dimension: uniqueness
- name: parts.quality
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: 'false'
      msg: 'parts/parts.odcs.yaml, line 19, rule no_threshold: the rule has no criterion. Add an operator, such as ''mustBe: 0''.'
  message_expr: '''parts/parts.odcs.yaml, line 19, rule no_threshold: the rule has no criterion. Add an operator, such as \''mustBe: 0\''.'''
  user_metadata:
    rule: no_threshold
    constraint: odcs:quality
    severity: error
    dimension: other
- name: parts.relationships
  criticality: error
  check:
    function: sql_query
    arguments:
      query: SELECT `maker`, `label`, NOT (concat(CAST(length(`maker`) AS STRING), ':', `maker`, CAST(length(`label`) AS STRING), ':', `label`) IS NULL OR coalesce(array_contains(dq_found_e500dd92f9ae, concat(CAST(length(`maker`) AS STRING), ':', `maker`, CAST(length(`label`) AS STRING), ':', `label`)), false)) AS condition FROM {{ input_view }} LEFT JOIN (SELECT dq_key AS dq_found_e500dd92f9ae_key, array(dq_key) AS dq_found_e500dd92f9ae FROM (SELECT DISTINCT greatest(dq_key, dq_key) AS dq_key FROM (SELECT concat(CAST(length(`name`) AS STRING), ':', `name`, CAST(length(`product`) AS STRING), ':', `product`) AS dq_key FROM `main`.`stock`.`makers`))) ON concat(CAST(length(`maker`) AS STRING), ':', `maker`, CAST(length(`label`) AS STRING), ':', `label`) = dq_found_e500dd92f9ae_key
      merge_columns:
      - maker
      - label
      name: check
  message_expr: '''maker and label must match a row of makers (name, product).'''
  user_metadata:
    rule: parts.relationships.0
    constraint: odcs:relationships
    severity: error
    dimension: consistency
- name: parts.tags.hasValue
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: ((exists(`tags`, v1 -> v1 IS NOT NULL AND v1 IN ('new'))) IS TRUE)
      name: check
  message_expr: '''tags must have the value "new".'''
  user_metadata:
    shape: urn:stock:PartShape
    class: urn:stock:Part
    property: urn:stock:tag
    constraint: sh:hasValue
    severity: error
    dimension: conformity
- name: parts.tags.maxCount
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: coalesce(array_size(array_distinct(filter(`tags`, v1 -> v1 IS NOT NULL))), 0) <= 1
      name: check
  message_expr: '''tags must have at most one value.'''
  user_metadata:
    shape: urn:stock:PartShape
    class: urn:stock:Part
    property: urn:stock:tag
    constraint: sh:maxCount
    severity: error
    dimension: conformity
- name: parts.tags.maxItems
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: '`tags` IS NULL OR coalesce(size(`tags`) <= 2, false)'
      name: check
  message_expr: '''tags must have 2 or fewer items.'''
  user_metadata:
    rule: parts.tags.maxItems
    constraint: odcs:maxItems
    severity: error
    dimension: conformity
- name: parts.tags.maxLength
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: ((forall(`tags`, v1 -> v1 IS NULL OR length(v1) <= 3)) IS NOT FALSE)
      name: check
  message_expr: '''tags must have at most 3 characters.'''
  user_metadata:
    shape: urn:stock:PartShape
    class: urn:stock:Part
    property: urn:stock:tag
    constraint: sh:maxLength
    severity: error
    dimension: conformity
- name: parts.tags.uniqueItems
  criticality: error
  check:
    function: sql_expression
    arguments:
      expression: '`tags` IS NULL OR array_size(array_distinct(`tags`)) = array_size(`tags`)'
      name: check
  message_expr: '''tags must not hold the same item twice.'''
  user_metadata:
    rule: parts.tags.uniqueItems
    constraint: odcs:uniqueItems
    severity: error
    dimension: conformity
- name: parts.through_dqx
  criticality: warn
  check:
    function: sql_expression
    arguments:
      expression: high < 50
  user_metadata:
    rule: through_dqx
    constraint: odcs:custom
    severity: warning
    dimension: conformity
