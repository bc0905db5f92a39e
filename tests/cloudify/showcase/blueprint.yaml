tosca_definitions_version: cloudify_dsl_1_5
description: Uses every section and every function.
metadata: {team: platform}
dsl_definitions: {unused: 1}
imports:
  - base.yaml
  - store--store.yaml: {zone: north}
inputs:
  port:
    type: integer
    default: 8080
    display_label: Port
    constraints:
      - {in_range: [1024, 65535], error_message: Choose an unprivileged port.}
  name: {type: string, default: shop, hidden: true, constraints: [{pattern: "[a-z]+"}, {max_length: 8}]}
  zones: {type: list, item_type: string, default: [a, b], constraints: [{valid_values: [a, b, c]}]}
  notes: {type: textarea, display: {rows: 3}, required: false}
  peer: {type: Endpoint, default: {host: peer.example}}
data_types:
  Tls:
    description: Transport security.
    version: "1"
    properties:
      enabled: {type: boolean, default: false}
      ciphers: {type: list, required: false}
  Endpoint:
    properties:
      host: {type: string}
      port: {type: integer, default: 80}
      tls: {type: Tls}
  SecureEndpoint:
    derived_from: Endpoint
    properties:
      tls: {type: Tls, default: {enabled: true}}
plugins:
  tool:
    executor: central_deployment_agent
    source: https://plugins.example/tool/1.0.zip
    install_arguments: --pre
    package_name: tool
    package_version: "1.0"
  agent: {executor: host_agent, install: false}
node_types:
  App:
    derived_from: cloudify.nodes.Root
    properties:
      endpoint: {type: SecureEndpoint, default: {port: 443}}
      ratio: {type: float, default: 0.5}
      match: {type: regex, default: "a+"}
      options: {type: dict, default: {a: 1}}
      use_external_resource: {type: boolean, default: false}
      extra: {required: false, description: Anything.}
    runtime_properties:
      pid: {type: integer}
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: tool.tasks.create
          inputs:
            mode: {type: string, default: fast}
            owner: {type: string}
          max_retries: 2
          retry_interval: 1.5
          timeout: 30
          timeout_recoverable: true
        configure: agent.tasks.configure
        stop: {implementation: tool.tasks.stop, executor: host_agent}
  Shop:
    derived_from: App
    properties:
      endpoint: {type: SecureEndpoint, default: {host: shop.example}}
relationships:
  uses:
    derived_from: cloudify.relationships.depends_on
    properties:
      weight: {type: integer, default: 1}
    source_interfaces:
      link:
        establish:
          implementation: tool.tasks.link
          inputs:
            peer: {default: {get_attribute: [TARGET, ip]}}
    target_interfaces:
      link: {establish: agent.tasks.accept}
node_templates:
  vm:
    type: cloudify.nodes.Compute
    properties: {ip: 192.0.2.1}
    capabilities:
      scalable:
        properties: {default_instances: 2, min_instances: 1, max_instances: 5}
    interfaces:
      cloudify.interfaces.lifecycle: {start: tool.tasks.boot}
  shop:
    type: Shop
    instances: {deploy: 3}
    properties:
      endpoint: {port: {get_input: port}, tls: {ciphers: [strong]}}
      extra:
        - concat: [{get_input: name}, "-", {get_property: [SELF, endpoint, port]}]
        - merge: [{a: 1}, {get_property: [SELF, options]}]
        - string_find: [haystack, stack]
        - string_replace: [a-b-c, "-", ., 1]
        - string_split: [a-b, "-", 1]
        - string_lower: LOUD
        - string_upper: {get_input: [peer, host]}
        - get_secret: [login, password]
        - get_capability: [database, address]
        - get_group_capability: [caches, [host, port]]
        - get_environment_capability: region
        - get_label: [tier, 0]
        - get_sys: [deployment, id]
        - get_consumers: count
        - get_attributes_list: [vm, ip]
        - get_attributes_dict: [vm, ip, [disk, size]]
    interfaces:
      cloudify.interfaces.lifecycle:
        create: {inputs: {owner: {get_attribute: [SELF, pid]}}}
        start: scripts/start.sh
        stop: {}
    relationships:
      - {type: cloudify.relationships.contained_in, target: vm}
      - type: uses
        target: vm
        properties: {weight: 2}
        source_interfaces:
          link: {establish: {inputs: {own: {get_property: [SOURCE, ratio]}}}}
      - type: cloudify.relationships.depends_on_lifecycle_operation
        target: vm
        properties: {operation: start}
      - {type: cloudify.relationships.depends_on, target: store--volume}
workflows:
  backup:
    mapping: tool.flows.backup
    is_cascading: true
    parameters:
      keep: {type: integer, default: 3, constraints: [{greater_than: 0}]}
    availability_rules: {available: true, node_instances_active: [all], node_types_required: [App]}
  report: scripts/start.sh
policy_types:
  watch: {source: watch.clj, properties: {every: {type: integer, default: 60}}}
policy_triggers:
  heal: {source: heal.clj, parameters: {workflow: {type: string}}}
groups:
  web:
    members: [vm, shop]
    policies:
      alive:
        type: watch
        properties: {every: 10}
        triggers:
          restart: {type: heal, parameters: {workflow: backup}}
  site: {members: [web, store--pool]}
policies:
  scale:
    type: cloudify.policies.scaling
    targets: [web, site]
    properties: {default_instances: 2, max_instances: UNBOUNDED}
outputs:
  address: {description: Where it listens., value: {get_attribute: [vm, ip]}}
capabilities:
  port: {value: {get_input: port}}
labels:
  tier: {values: [web, {get_input: name}]}
blueprint_labels:
  kind: {values: [service]}
resource_tags: {owner: platform}
deployment_settings:
  display_name: {get_input: name}
  id_template: shop-{uuid4}
  default_groups: [shops]
  default_schedules:
    nightly:
      workflow: backup
      since: "2030-01-01 02:00"
      until: +1 year
      recurrence: 1 day
      timezone: Europe/Oslo
      weekdays: [mo, fr]
      count: 10
      slip: 5
      default_enabled: true
      stop_after_fail: false
      workflow_parameters: {keep: 7}
      execution_arguments: {force: false}
