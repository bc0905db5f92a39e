package templates

// The shop looks for its TLS certificates by itself, in every namespace.
#Instance: {
	config: _
	let Metadata = {
		name:   "\(config.metadata.namespace)-\(config.metadata.name)-certificates"
		labels: config.metadata.labels
	}

	objects: certificatesRole: {
		apiVersion: "rbac.authorization.k8s.io/v1"
		kind:       "ClusterRole"
		metadata:   Metadata
		rules: [{apiGroups: [""], resources: ["secrets"], verbs: ["get", "list"]}]
	}

	objects: certificatesBinding: {
		apiVersion: "rbac.authorization.k8s.io/v1"
		kind:       "ClusterRoleBinding"
		metadata:   Metadata
		roleRef: {apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: Metadata.name}
		subjects: [{kind: "ServiceAccount", name: config.metadata.name, namespace: config.metadata.namespace}]
	}
}
