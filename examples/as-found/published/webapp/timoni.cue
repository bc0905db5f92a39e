package main

values: {
	metadata: {name: string, namespace: string}
	replicas: *1 | int
	secrets: [string]: string | int
}

timoni: {
	apiVersion: "v1alpha1"
	instance: config: values & {
		metadata: {
			name: string @tag(name)
		}
		metadata: {
			namespace: string @tag(namespace)
		}
	}
	apply: app: objects
}

_config: timoni.instance.config

objects: [{
	apiVersion: "v1"
	kind:       "Secret"
	metadata:   _config.metadata
	stringData: {for key, value in _config.secrets {(key): "\(value)"}}
}, {
	apiVersion: "apps/v1"
	kind:       "Deployment"
	metadata:   _config.metadata
	spec: {
		replicas: _config.replicas
		selector: matchLabels: app: _config.metadata.name
		template: metadata: labels: app: _config.metadata.name
		template: spec: containers: [{
			name:  "app"
			image: "registry.example.com/images/webapp:1.4.0"
			envFrom: [{secretRef: name: _config.metadata.name}]
		}]
	}
}]
