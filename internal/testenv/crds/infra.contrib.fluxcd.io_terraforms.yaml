# A stand-in for tofu-controller's Terraform. It has the defaults that a copy can
# meet, and keeps every other field.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: terraforms.infra.contrib.fluxcd.io
spec:
  group: infra.contrib.fluxcd.io
  scope: Namespaced
  names: {kind: Terraform, plural: terraforms}
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [interval, sourceRef]
              properties:
                interval: {type: string}
                sourceRef:
                  type: object
                  required: [kind, name]
                  properties:
                    apiVersion: {type: string}
                    kind: {type: string, enum: [GitRepository, Bucket, OCIRepository]}
                    name: {type: string}
                    namespace: {type: string}
                alwaysCleanupRunnerPod: {type: boolean, default: true}
                upgradeOnInit: {type: boolean, default: true}
                destroyResourcesOnDeletion: {type: boolean, default: false}
                force: {type: boolean, default: false}
                storeReadablePlan: {type: string, default: none, enum: [none, json, human]}
                workspace: {type: string, default: default}
                tfstate:
                  type: object
                  properties:
                    forceUnlock: {type: string, default: "no", enum: ["yes", "no", auto]}
                    lockIdentifier: {type: string}
                    lockTimeout: {type: string, default: 0s}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              default: {observedGeneration: -1}
