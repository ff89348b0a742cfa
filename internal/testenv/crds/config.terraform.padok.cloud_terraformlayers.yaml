# A small stand-in for Burrito's TerraformLayer, with the fields that settle and its tests use.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: terraformlayers.config.terraform.padok.cloud
spec:
  group: config.terraform.padok.cloud
  scope: Namespaced
  names: {kind: TerraformLayer, plural: terraformlayers}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                path: {type: string}
                branch: {type: string}
                repository:
                  type: object
                  properties:
                    name: {type: string}
                    namespace: {type: string}
                terraform: &tool
                  type: object
                  properties:
                    enabled: {type: boolean}
                    version: {type: string}
                opentofu: *tool
                remediationStrategy:
                  type: object
                  properties:
                    autoApply: {type: boolean}
                    nonDestructiveApply: {type: boolean}
                    applyWithoutPlanArtifact: {type: boolean}
                    onError:
                      type: object
                      properties:
                        maxRetries: {type: integer}
                runHistoryPolicy:
                  type: object
                  properties:
                    runs: {type: integer}
            status:
              type: object
              properties:
                state: {type: string}
                lastResult: {type: string}
                lastRun: &record
                  type: object
                  properties:
                    name: {type: string}
                    action: {type: string}
                    commit: {type: string}
                    date: {type: string, format: date-time}
                latestRuns: {type: array, items: *record}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string, maxLength: 316}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, maxLength: 1024, pattern: '^[A-Za-z]([\w,:]*\w)?$'}
                      message: {type: string, maxLength: 32768}
                      observedGeneration: {type: integer, minimum: 0}
                      lastTransitionTime: {type: string, format: date-time}
