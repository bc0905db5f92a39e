package main

values: {
	metadata: {name: string, namespace: string}
	repository: string
	chart:      string
	version:    *"*" | string
	account?:   string
	token?:     string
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
	apiVersion: "source.toolkit.fluxcd.io/v1"
	kind:       "HelmRepository"
	metadata:   _config.metadata
	spec: {interval: "1h", url: _config.repository}
}, {
	apiVersion: "helm.toolkit.fluxcd.io/v2"
	kind:       "HelmRelease"
	metadata:   _config.metadata
	spec: {
		interval: "1h"
		chart: spec: {
			chart:   _config.chart
			version: _config.version
			sourceRef: {kind: "HelmRepository", name: _config.metadata.name}
		}
		if _config.account != _|_ {serviceAccountName: _config.account}
		if _config.token != _|_ {values: apiToken: _config.token}
	}
}]
