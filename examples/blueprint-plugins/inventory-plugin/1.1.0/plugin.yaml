plugins:
  inventory:
    executor: host_agent
    package_name: inventory-plugin
    package_version: "1.1.0"

node_types:
  inventory.nodes.Database:
    derived_from: cloudify.nodes.Root
    properties:
      password: {type: string}
    interfaces:
      cloudify.interfaces.lifecycle:
        create: inventory.database.create

  inventory.nodes.Service:
    derived_from: cloudify.nodes.Root
    properties:
      port: {type: integer}
    interfaces:
      cloudify.interfaces.lifecycle:
        configure:
          implementation: inventory.service.configure
          executor: central_deployment_agent  # In 1.0.0 it ran on the host.
        start: inventory.service.start
