package main

import "example.com/storefront/templates"

values: templates.#Config

timoni: {
	apiVersion: "v1alpha1"

	instance: templates.#Instance & {
		config: values
		config: {
			metadata: {
				name: string @tag(name)
			}
			metadata: {
				namespace: string @tag(namespace)
			}
			moduleVersion: string @tag(mv, var=moduleVersion)
		}
	}

	apply: app: [for object in instance.objects {object}]
}
