imports: [base.yaml]
inputs:
  size: {type: integer, default: 10}
plugins:
  disks:
    executor: central_deployment_agent
    package_name: disks
    properties_description: How to reach the disks.
    properties:
      zone: {type: string, description: Where they are., display_label: Zone}
data_types:
  Quota:
    properties:
      gigabytes: {type: integer, default: {get_input: size}}
node_types:
  Volume:
    derived_from: cloudify.nodes.Root
    properties:
      quota: {type: Quota}
      label: {default: {get_property: [pool, quota, gigabytes]}}
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: disks.tasks.create
          inputs:
            size: {default: {get_input: size}}
node_templates:
  pool:
    type: Volume
    properties: {label: main}
  volume:
    type: Volume
    relationships:
      - {type: cloudify.relationships.depends_on, target: pool}
groups:
  storage: {members: [pool, volume]}
workflows:
  snapshot: disks.flows.snapshot
outputs:
  label: {value: {get_attribute: [volume, label]}}
