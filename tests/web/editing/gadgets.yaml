apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gadgets.editor.test
spec:
  group: editor.test
  scope: Cluster
  names: {kind: Gadget, plural: gadgets}
  # No status subresource: the server would store a status if the editor sent one.
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              required: [size]
              x-kubernetes-validations:
                - rule: "!has(self.note) || self.note != 'forbidden'"
                  message: That note is not allowed
                  fieldPath: .note
              properties:
                size: {type: integer, minimum: 1, description: How big it is. Bigger ones cost more.}
                note: {type: string}
                ratio: {type: number}
                enabled: {type: boolean}
                mode: {type: string, enum: [Fast, Safe], default: Safe}
                surge: {x-kubernetes-int-or-string: true}
                texts: {type: array, items: {type: string}}
                settings: {type: object, additionalProperties: {type: string}}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port]
                  items:
                    type: object
                    required: [port]
                    properties:
                      port: {type: integer, maximum: 65535}
                      host: {type: string, maxLength: 63}
