package main

values: {
	metadata: {name: string, namespace: string}
	schedule: *"0 3 * * *" | string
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
	apiVersion: "batch/v1"
	kind:       "CronJob"
	metadata:   _config.metadata
	spec: schedule: _config.schedule
	spec: jobTemplate: spec: template: spec: {
		restartPolicy: "Never"
		containers: [{name: "backup", image: "registry.example.com/images/backup:3.1.0"}]
	}
}]
