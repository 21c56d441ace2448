# With shapes.ttl, this compiles to every class of constraint that a stored plan can hold.
apiVersion: v3.1.0
kind: DataContract
id: parts
name: Parts
version: 1.0.0
status: active
servers:
  - {server: prod, environment: prod, type: databricks, catalog: main, schema: stock}
schema:
  - name: parts
    authoritativeDefinitions:
      - {url: "urn:stock:Part", type: &assigned "http://databricks.com/ontology/uc/semanticAssignment"}
    relationships:
      - {from: [parts.maker, parts.label], to: [makers.name, makers.product]}
    quality:
      - {id: some_rows, metric: rowCount, mustBeGreaterThan: 2}
      - {id: in_order, type: sql, query: "SELECT COUNT(*) FROM {object} WHERE low > high", mustBe: 0}
      - {id: no_threshold, metric: rowCount}
      - {id: prose, type: text, description: The stock is counted every year.}
      - id: through_dqx
        type: custom
        engine: dqx
        implementation:
          criticality: warn
          check: {function: sql_expression, arguments: {expression: high < 50}}
    properties:
      - name: code
        logicalType: string
        primaryKey: true
        authoritativeDefinitions: [{url: "urn:stock:code", type: *assigned}]
      - name: label
        logicalType: string
        quality: [{id: labelled, metric: missingValues, arguments: {missingValues: ["", "?"]}, mustBeLessThan: 10, unit: percent}]
        authoritativeDefinitions: [{url: "urn:stock:label", type: *assigned}]
      - name: low
        logicalType: integer
        logicalTypeOptions: {multipleOf: 2}
        authoritativeDefinitions: [{url: "urn:stock:low", type: *assigned}]
      - name: high
        logicalType: integer
        authoritativeDefinitions: [{url: "urn:stock:high", type: *assigned}]
      - name: tags
        logicalType: array
        logicalTypeOptions: {maxItems: 2, uniqueItems: true}
        items: {logicalType: string}
        authoritativeDefinitions: [{url: "urn:stock:tag", type: *assigned}]
      - name: made_on
        logicalType: date
        physicalType: STRING
        logicalTypeOptions: {format: dd.MM.yyyy}
      - name: maker
        logicalType: string
        authoritativeDefinitions: [{url: "urn:stock:maker", type: *assigned}]
  - name: makers
    authoritativeDefinitions: [{url: "urn:stock:Maker", type: *assigned}]
    properties:
      - name: name
        logicalType: string
        primaryKey: true
        authoritativeDefinitions: [{url: "urn:stock:name", type: *assigned}]
      - {name: product, logicalType: string}
