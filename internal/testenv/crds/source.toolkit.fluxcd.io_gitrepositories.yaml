# A stand-in for Flux's GitRepository. It has the defaults and checks that a copy
# can meet, and keeps every other field.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gitrepositories.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  scope: Namespaced
  names: {kind: GitRepository, plural: gitrepositories}
  versions:
    - name: v1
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
              required: [interval, url]
              properties:
                interval: {type: string, pattern: '^([0-9.]+(ms|s|m|h))+$'}
                url: {type: string, pattern: '^(https?|ssh)://'}
                timeout: {type: string, default: 60s}
                verify:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    mode: {type: string, default: HEAD, enum: [head, HEAD, Tag, TagAndHEAD]}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              default: {observedGeneration: -1}
