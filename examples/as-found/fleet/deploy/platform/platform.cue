import "example.com/fleet/shared"

bundle: {
	apiVersion: "v1alpha1"
	name:       "platform"
	instances: {
		"cert-manager": {
			module: url: shared.helmRelease
			namespace: "cert-manager"
			values: {
				repository: shared.charts
				chart:      "cert-manager"
				version:    "1.x"
			}
		}
		"ingress": {
			module: url: shared.helmRelease
			namespace: "ingress"
			values: {
				repository: shared.charts
				chart:      "ingress"
			}
		}
		"external-dns": {
			module: url: shared.helmRelease
			namespace: "dns"
			values: {
				repository: shared.charts
				chart:      "external-dns"
				token:      string @timoni(runtime:string:DNS_TOKEN)
			}
		}
	}
}
