plugins:
  inventory:
    executor: host_agent
    package_name: inventory-plugin
    package_version: "1.0.0"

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
        configure: inventory.service.configure
        start: inventory.service.start
