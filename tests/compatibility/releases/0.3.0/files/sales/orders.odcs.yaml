apiVersion: v3.1.0
kind: DataContract
id: orders
name: Orders
version: 1.0.0
status: active
servers:
  - {server: prod, environment: prod, type: databricks, host: workspace.example.com, catalog: main, schema: sales}
  - {server: dev, environment: dev, type: databricks, host: workspace.example.com, catalog: dev, schema: sales}
schema:
  - name: orders
    physicalType: table
    authoritativeDefinitions:
      - url: https://example.com/sales#Order
        type: http://databricks.com/ontology/uc/semanticAssignment
    properties:
      - name: order_id
        logicalType: integer
        physicalType: BIGINT
        authoritativeDefinitions:
          - url: https://example.com/sales#orderId
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: customer_id
        logicalType: string
        physicalType: STRING
        authoritativeDefinitions:
          - url: https://example.com/sales#placedBy
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: amount
        logicalType: number
        physicalType: DECIMAL(9,2)
        authoritativeDefinitions:
          - url: https://example.com/sales#amount
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: status
        logicalType: string
        physicalType: STRING
        authoritativeDefinitions:
          - url: https://example.com/sales#status
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: order_date
        logicalType: date
        physicalType: DATE
        partitioned: true
