package templates

#Instance: {
	config: _
	let Selector = {"app.kubernetes.io/name": config.metadata.name}

	objects: service: {
		apiVersion: "v1"
		kind:       "Service"
		metadata:   config.metadata
		spec: {
			selector: Selector
			ports: [{name: "http", port: config.port, targetPort: "http"}]
		}
	}

	objects: deployment: {
		apiVersion: "apps/v1"
		kind:       "Deployment"
		metadata:   config.metadata
		spec: {
			replicas: config.replicas
			selector: matchLabels: Selector
			template: metadata: labels: Selector
			template: spec: {
				serviceAccountName: config.metadata.name
				containers: [{
					name:  "storefront"
					image: config.image.reference
					ports: [{name: "http", containerPort: 8080}]
					envFrom: [{configMapRef: name: config.metadata.name}]
					securityContext: {
						runAsNonRoot:             true
						allowPrivilegeEscalation: false
						readOnlyRootFilesystem:   true
						capabilities: drop: ["ALL"]
						seccompProfile: type: "RuntimeDefault"
					}
				}]
			}
		}
	}
}
