# Everything that DataHub shows of a contract besides the common rules, and the rarer ways to write a rule.
apiVersion: v3.2.0
kind: DataContract
id: "sales (EU), 1"
name: Ventes européennes
version: 2.1.0
status: draft
domain: sales
dataProduct: orders
tenant: Example
tags: [finance, "a,b", finance]
description: {usage: Reporting., purpose: " Revenue. ", summary: In short., limitations: ""}
context: Amounts are in euros.
authoritativeDefinitions:
  - {url: "https://example.org/wiki", type: businessDefinition}
  - {url: "https://example.org/with space", type: tutorial}
  - {url: "jdbc:postgresql://db/sales", type: implementation}
team:
  name: Sales
  members:
    - {username: "owner@example.org", role: businessOwner}
    - {username: "urn:li:corpGroup:stewards", role: steward}
    - {name: "Sales (EU)", role: producer}
    - {username: former, dateOut: 2024-01-01}
servers:
  - {server: warehouse, type: snowflake, account: example, database: SALES, schema: EU}
schema:
  - name: Orders
    physicalName: ORDERS_V2
    description: One row for each order.
    dataGranularityDescription: Order
    deprecated: true
    tags: [core]
    context:
      instructions: Join on id.
      constraints: [{constraint: "Never   sum\nrates."}]
      verifiedStatements: [{question: "How many?", answer: Count them.}, {question: "Why?"}]
    quality:
      - {type: sql, query: "SELECT COUNT(*) FROM {object} WHERE note = '{{object}}'", mustBeGreaterThan: 1, mustBeLessThan: 2.5}
      - {metric: rowCount, mustBeGreaterThan: 5, unit: percent}
      - {name: Only a name}
      - {dimension: accuracy}
      - {metric: nullValues, mustBe: 0}
      - {rule: rowCount, mustBeBetween: [1, 12345678], businessImpact: high, authoritativeDefinitions: [{url: "https://example.org/r", type: x}]}
    properties:
      - {name: id, logicalType: integer, primaryKey: true, required: true, tags: [key], deprecated: false}
      - name: size
        logicalType: integer
        enum: [{value: 1, label: Small}, {value: 2, description: "Two\nlines"}, {value: null}]
        quality:
          - {rule: validValues, validValues: [1, 2]}
          - {metric: invalidValues, arguments: {validValues: [1, 2.5]}, mustBeLessOrEqualTo: 3, unit: percent}
          - {rule: validValues, validValues: [1, 2], mustBeLessOrEqualTo: 0.5}
          - {rule: duplicateCount, mustBe: 0}
          - {metric: nullValues, mustNotBe: 3}
      - name: "code (a,b)"
        logicalType: string
        description: A code.
        transformDescription: Trimmed.
        transformLogic: "trim(```code```)"
        enum: [{value: "010"}, {value: "`x"}, {value: " "}]
        authoritativeDefinitions: [{url: "https://example.org/code"}, {url: "https://example.org/wiki", type: again}]
        quality:
          - {metric: invalidValues, arguments: {validValues: ["1", "é"]}, mustBe: 0}
          - {metric: invalidValues, arguments: {pattern: "10"}, mustBe: 0}
          - {metric: missingValues, mustBe: 0, description: " Is there. "}
      - {name: total, logicalType: number, semanticType: measure, transformLogic: SUM(size), quality: [{metric: nullValues, mustBe: 0}]}
      - {name: place, physicalType: GEOGRAPHY, quality: [{metric: nullValues, mustBeLessThan: 7}]}
      - {name: untyped}
  - name: Lines
    physicalName: Other.Lines
    properties:
      - {name: id, logicalType: integer, unique: true}
