apiVersion: v3.1.0
kind: DataContract
id: customers
name: Customers
version: 1.0.0
status: active
servers:
  - {server: prod, environment: prod, type: databricks, host: workspace.example.com, catalog: main, schema: sales}
  - {server: dev, environment: dev, type: databricks, host: workspace.example.com, catalog: dev, schema: sales}
schema:
  - name: customers
    physicalType: table
    authoritativeDefinitions:
      - url: https://example.com/sales#Customer
        type: http://databricks.com/ontology/uc/semanticAssignment
    properties:
      - name: customer_id
        logicalType: string
        physicalType: STRING
        authoritativeDefinitions:
          - url: https://example.com/sales#customerId
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: name
        logicalType: string
        physicalType: STRING
        authoritativeDefinitions:
          - url: https://example.com/sales#name
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: email
        logicalType: string
        physicalType: STRING
        classification: confidential
        authoritativeDefinitions:
          - url: https://example.com/sales#email
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: tier
        logicalType: string
        physicalType: STRING
        authoritativeDefinitions:
          - url: https://example.com/sales#tier
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: signup_date
        logicalType: date
        physicalType: DATE
        partitioned: true
