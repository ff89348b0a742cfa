# A stand-in for Open Cluster Management's Policy, which settle only reads.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.policy.open-cluster-management.io
spec:
  group: policy.open-cluster-management.io
  names: {kind: Policy, listKind: PolicyList, plural: policies, singular: policy}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
