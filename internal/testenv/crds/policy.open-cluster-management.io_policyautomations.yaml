# A stand-in for Open Cluster Management's PolicyAutomation. Its status prunes all but the entries.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policyautomations.policy.open-cluster-management.io
spec:
  group: policy.open-cluster-management.io
  names: {kind: PolicyAutomation, listKind: PolicyAutomationList, plural: policyautomations, singular: policyautomation}
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [policyRef, mode, automationDef]
              properties:
                policyRef: {type: string}
                mode: {type: string, enum: [once, everyEvent, disabled]}
                delayAfterRunSeconds: {type: integer, minimum: 0}
                eventHook: {type: string, default: noncompliant}
                automationDef:
                  type: object
                  required: [name, secret]
                  properties:
                    name: {type: string}
                    secret: {type: string}
                    extra_vars: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    jobTtl: {type: integer}
                    policyViolationsLimit: {type: integer, minimum: 0}
            status:
              type: object
              properties:
                clustersWithEvent:
                  type: object
                  additionalProperties:
                    type: object
                    required: [automationStartTime, eventTime]
                    properties:
                      automationStartTime: {type: string}
                      eventTime: {type: string}
