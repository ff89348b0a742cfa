# The part of EDP's Jenkins resource that the tests need. Like the original, it prunes status.conditions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jenkins.v2.edp.epam.com
spec:
  group: v2.edp.epam.com
  scope: Namespaced
  names: {kind: Jenkins, plural: jenkins}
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
              required: [keycloakSpec]
              properties:
                restAPIUrl: {type: string}
                externalURL: {type: string}
                basePath: {type: string}
                keycloakSpec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                status: {type: string}
                available: {type: boolean}
                lastTimeUpdated: {type: string, format: date-time}
                adminSecretName: {type: string}
                slaves:
                  type: array
                  nullable: true
                  items: {type: object, properties: {name: {type: string}}}
                jobProvisions:
                  type: array
                  nullable: true
                  items:
                    type: object
                    required: [name, scope]
                    properties: {name: {type: string}, scope: {type: string}}
