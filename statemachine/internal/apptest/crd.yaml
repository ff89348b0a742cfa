apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: apps.test.settle.settle.github.io
spec:
  group: test.settle.settle.github.io
  scope: Namespaced
  names: {kind: App, plural: apps}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.readyReplicas}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                image: {type: string}
                replicas: {type: integer, minimum: 0}
                config: {type: string}
                secret: {type: string}
                host: {type: string}
                elsewhere: {type: string}
                paused: {type: boolean}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                state: {type: string}
                readyReplicas: {type: integer}
                note: {type: string}
                count: {type: integer}
                at: {type: string, format: date-time}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", "Unknown"]}
                      reason: {type: string, minLength: 1}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime: {type: string, format: date-time}
