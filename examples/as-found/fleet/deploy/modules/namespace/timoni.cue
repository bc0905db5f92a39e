package main

values: {
	metadata: {name: string, namespace: string}
	pods: *20 | int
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
	kind:       "ResourceQuota"
	metadata:   _config.metadata
	spec: hard: pods: "\(_config.pods)"
}]
