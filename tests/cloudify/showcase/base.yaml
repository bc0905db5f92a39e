node_types:
  cloudify.nodes.Root: {}
  cloudify.nodes.Compute:
    derived_from: cloudify.nodes.Root
    properties:
      ip: {default: ""}
relationships:
  cloudify.relationships.depends_on:
    properties:
      connection_type: {default: all_to_all}
  cloudify.relationships.contained_in: {derived_from: cloudify.relationships.depends_on}
  cloudify.relationships.depends_on_lifecycle_operation:
    derived_from: cloudify.relationships.depends_on
    properties:
      operation: {type: string, required: false}
plugins:
  script: {executor: host_agent, install: false}
