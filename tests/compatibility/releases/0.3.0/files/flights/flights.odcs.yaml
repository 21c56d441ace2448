apiVersion: v3.1.0
kind: DataContract
id: flights
name: Flights
version: 1.0.0
status: active
servers:
  - {server: prod, environment: prod, type: databricks, host: workspace.example.com, catalog: main, schema: nyc}
  - {server: dev, environment: dev, type: databricks, host: workspace.example.com, catalog: dev, schema: nyc}
schema:
  - name: flights
    physicalType: table
    authoritativeDefinitions:
      - url: https://example.com/flights#Flight
        type: http://databricks.com/ontology/uc/semanticAssignment
    properties:
      - name: year
        logicalType: integer
        physicalType: BIGINT
        partitioned: true
        partitionKeyPosition: 1
        authoritativeDefinitions:
          - url: https://example.com/flights#year
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: month
        logicalType: integer
        physicalType: BIGINT
        partitioned: true
        partitionKeyPosition: 2
        authoritativeDefinitions:
          - url: https://example.com/flights#month
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: day
        logicalType: integer
        physicalType: BIGINT
        partitioned: true
        partitionKeyPosition: 3
        authoritativeDefinitions:
          - url: https://example.com/flights#day
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: carrier
        logicalType: string
        physicalType: STRING
        authoritativeDefinitions:
          - url: https://example.com/flights#carrier
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: flight
        logicalType: integer
        physicalType: BIGINT
        authoritativeDefinitions:
          - url: https://example.com/flights#number
            type: http://databricks.com/ontology/uc/semanticAssignment
      - name: dep_time
        logicalType: integer
        physicalType: BIGINT
        authoritativeDefinitions:
          - url: https://example.com/flights#departureTime
            type: http://databricks.com/ontology/uc/semanticAssignment
