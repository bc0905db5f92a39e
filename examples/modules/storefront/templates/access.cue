package templates

// The shop may watch its own ConfigMap, and nothing else.
#Instance: {
	config: _

	objects: serviceAccount: {
		apiVersion: "v1"
		kind:       "ServiceAccount"
		metadata:   config.metadata
	}

	objects: role: {
		apiVersion: "rbac.authorization.k8s.io/v1"
		kind:       "Role"
		metadata:   config.metadata
		rules: [{
			apiGroups: [""]
			resources: ["configmaps"]
			resourceNames: [config.metadata.name]
			verbs: ["get", "watch"]
		}]
	}

	objects: roleBinding: {
		apiVersion: "rbac.authorization.k8s.io/v1"
		kind:       "RoleBinding"
		metadata:   config.metadata
		roleRef: {apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: config.metadata.name}
		subjects: [{kind: "ServiceAccount", name: config.metadata.name, namespace: config.metadata.namespace}]
	}
}
