tosca_definitions_version: cloudify_dsl_1_4

description: The shop's inventory service, on one virtual machine.

imports:
  - cloudify/types/types.yaml
  - plugin:inventory-plugin?version=1.0.0

inputs:
  address:
    type: string
    default: 192.0.2.10
  port:
    type: integer
    default: 8080
    constraints:
      - in_range: [1024, 65535]

node_templates:
  vm:
    type: cloudify.nodes.Compute
    properties:
      ip: {get_input: address}

  database:
    type: inventory.nodes.Database
    properties:
      password: {get_secret: inventory_db_password}
    relationships:
      - {type: cloudify.relationships.contained_in, target: vm}

  service:
    type: inventory.nodes.Service
    properties:
      port: {get_input: port}
    relationships:
      - {type: cloudify.relationships.contained_in, target: vm}
      - {type: cloudify.relationships.connected_to, target: database}

outputs:
  endpoint:
    value: {concat: ["http://", {get_property: [vm, ip]}, ":", {get_property: [service, port]}]}
