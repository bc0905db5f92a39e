# Each object is stored, then each change is merged into it. The API server says which ones it refuses.
- object:
    apiVersion: apps/v1
    kind: Deployment
    spec: &workload
      selector: {matchLabels: {app: web}}
      template: {metadata: {labels: {app: web, tier: front}}, spec: &pod {containers: [{name: web, image: "web:1"}]}}
  changes: &selectors
    - spec: {selector: {matchLabels: {tier: front}}}
    - spec: {selector: {matchExpressions: []}, minReadySeconds: 1}
    - spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}
- {object: {apiVersion: apps/v1, kind: DaemonSet, spec: *workload}, changes: *selectors}
- {object: {apiVersion: apps/v1, kind: ReplicaSet, spec: *workload}, changes: *selectors}
- object:
    apiVersion: apps/v1
    kind: StatefulSet
    spec:
      <<: *workload
      volumeClaimTemplates: [{metadata: {name: data}, spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}]
  changes:
    - spec: {selector: {matchLabels: {tier: front}}}
    - spec: {serviceName: web}
    - spec: {podManagementPolicy: Parallel}
    - spec: {podManagementPolicy: OrderedReady, replicas: 3, revisionHistoryLimit: 3}
    - spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {<<: *claim, resources: {requests: {storage: 3Gi}}}}]}
    - spec: {volumeClaimTemplates: [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: *claim}]}
- object: {apiVersion: batch/v1, kind: Job, spec: {template: {spec: {<<: *pod, restartPolicy: Never}}}}
  changes:
    - spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}
    - spec: {completions: 2}
    - spec: {completionMode: Indexed}
    - spec: {completions: 1, completionMode: NonIndexed, parallelism: 2, backoffLimit: 1}
    - spec: {managedBy: example.com/queue}
    - spec: {podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [1]}}]}}
- object: {apiVersion: batch/v1, kind: Job, spec: {completionMode: Indexed, completions: 2, parallelism: 2, template: {spec: {<<: *pod, restartPolicy: Never}}}}
  changes:
    - spec: {completions: 3, parallelism: 3}
    - spec: {backoffLimitPerIndex: 1}
    - spec: {successPolicy: {rules: [{succeededCount: 1}]}}
- object: {apiVersion: v1, kind: Pod, spec: *pod}
  changes:
    - spec: {containers: [{name: web, image: "web:2"}], activeDeadlineSeconds: 9}
    - spec: {containers: [{name: web, image: "web:1", args: [run]}]}
- object: {apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}
  changes:
    - spec: {clusterIP: None}
    - spec: {type: NodePort, selector: {app: web}}
- object: {apiVersion: v1, kind: Service, spec: {type: LoadBalancer, ports: [{port: 80}]}}
  changes: [spec: {loadBalancerClass: example.com/edge}]
- object: {apiVersion: v1, kind: Secret, stringData: {a: b}}
  changes: [type: example.com/token, type: Opaque, stringData: {a: c}, immutable: true]
- object: {apiVersion: v1, kind: Secret, immutable: true, stringData: {a: b}}
  changes: [stringData: {a: c}, data: {b: Yg==}, immutable: false, metadata: {labels: {a: b}}]
- object: {apiVersion: v1, kind: ConfigMap, immutable: true, data: {a: b}}
  changes: [data: {a: c}, binaryData: {b: Yg==}, immutable: null]
- object: {apiVersion: v1, kind: PersistentVolumeClaim, spec: {<<: *claim, storageClassName: fast, volumeName: one}}
  changes:
    - spec: {accessModes: [ReadWriteMany]}
    - spec: {storageClassName: slow}
    - spec: {volumeName: two}
    - spec: {volumeMode: Block}
    - spec: {volumeMode: Filesystem, resources: {requests: {storage: 2048Mi}}}
    - spec: {selector: {matchLabels: {a: b}}}
    - spec: {dataSource: {kind: PersistentVolumeClaim, name: other}}
    - spec: {resources: {requests: {storage: 1Gi}}}
- object: {apiVersion: v1, kind: PersistentVolume, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}}
  changes: [spec: {hostPath: {path: /b}}, spec: {volumeMode: Block}, spec: {capacity: {storage: 2Gi}}]
- object: {apiVersion: v1, kind: ResourceQuota, spec: {scopes: [BestEffort]}}
  changes: [spec: {scopes: [Terminating]}]
- object: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: &role {kind: ClusterRole, name: view}}
  changes: &roles [roleRef: {name: edit}, roleRef: {apiGroup: rbac.authorization.k8s.io}]
- {object: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: *role}, changes: *roles}
- object: {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/a}
  changes:
    - provisioner: example.com/b
    - parameters: {a: b}
    - reclaimPolicy: Retain
    - volumeBindingMode: WaitForFirstConsumer
    - {reclaimPolicy: Delete, volumeBindingMode: Immediate, allowVolumeExpansion: true}
- object: {apiVersion: storage.k8s.io/v1, kind: CSIDriver, spec: {}}
  changes: [spec: {attachRequired: false}, spec: {volumeLifecycleModes: [Ephemeral]}, spec: {attachRequired: true, podInfoOnMount: true}]
- object: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1}
  changes: [value: 2, preemptionPolicy: Never, preemptionPolicy: PreemptLowerPriority]
- {object: {apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/a}}, changes: [spec: {controller: example.com/b}]}
- {object: {apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: a}, changes: [handler: b]}
- {object: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4}, changes: [addressType: IPv6]}
