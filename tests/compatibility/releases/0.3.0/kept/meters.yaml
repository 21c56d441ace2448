apiVersion: v3.1.0
id: meters
schema:
- name: readings
  quality:
  - {type: custom, engine: ontos-dq, implementation: {anomaly: rowCount}}
  properties:
  - {name: id, logicalType: integer, required: true}
  - {name: day, logicalType: string, partitioned: true}
  - name: value
    logicalType: integer
    quality:
    - {name: present, metric: nullValues, mustBeLessThan: 50, unit: percent}
