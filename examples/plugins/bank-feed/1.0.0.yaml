capabilities:
  - connector
egress:
  - api.bank.example
secrets:
  - name: bank-token
    mountPath: /etc/bank
dataTiers:
  - transactions
configSchema:
  type: object
  properties:
    region:
      enum: [eu, us]
  required: [region]
