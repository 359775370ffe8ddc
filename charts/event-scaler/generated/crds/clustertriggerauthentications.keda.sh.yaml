# Written by `make format`, from `scaler crds --guard`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustertriggerauthentications.keda.sh
spec:
  group: keda.sh
  scope: Cluster
  names:
    kind: ClusterTriggerAuthentication
    listKind: ClusterTriggerAuthenticationList
    singular: clustertriggerauthentication
    plural: clustertriggerauthentications
    shortNames:
    - cta
    - clustertriggerauth
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Secret
      type: string
      jsonPath: .spec.secretTargetRef[*].name
    - name: ConfigMap
      type: string
      jsonPath: .spec.configMapTargetRef[*].name
    - name: Env
      type: string
      jsonPath: .spec.env[*].name
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Credentials for the triggers of any namespace.
        required:
        - spec
        properties:
          apiVersion:
            type: string
            description: keda.sh/v1alpha1.
          kind:
            type: string
            description: ClusterTriggerAuthentication.
          metadata:
            type: object
          spec:
            description: 'Where a trigger''s credentials come from.


              A parameter comes from the first of these that has it: boundServiceAccountToken, azureKeyVault,

              hashiCorpVault, secretTargetRef, configMapTargetRef, env.'
            properties:
              secretTargetRef:
                description: Secrets in this object's namespace; for a ClusterTriggerAuthentication, in the daemon's.
                items:
                  description: Gives a parameter the value of one key.
                  properties:
                    parameter:
                      description: The trigger's parameter.
                      type: string
                    name:
                      description: The Secret or ConfigMap.
                      type: string
                    key:
                      description: The key in it.
                      type: string
                  required:
                  - parameter
                  - name
                  - key
                  type: object
                type: array
              configMapTargetRef:
                description: ConfigMaps in the same namespace as the Secrets.
                items:
                  description: Gives a parameter the value of one key.
                  properties:
                    parameter:
                      description: The trigger's parameter.
                      type: string
                    name:
                      description: The Secret or ConfigMap.
                      type: string
                    key:
                      description: The key in it.
                      type: string
                  required:
                  - parameter
                  - name
                  - key
                  type: object
                type: array
              env:
                description: Environment variables of the scaled workload.
                items:
                  description: Gives a parameter the value of one of the workload's environment variables.
                  properties:
                    parameter:
                      description: The trigger's parameter.
                      type: string
                    name:
                      description: The variable.
                      type: string
                    containerName:
                      type: string
                      description: 'The container that has it. Default: the first.'
                  required:
                  - parameter
                  - name
                  type: object
                type: array
              boundServiceAccountToken:
                description: Tokens of ServiceAccounts.
                items:
                  description: Gives a parameter a ServiceAccount's token.
                  properties:
                    parameter:
                      description: The trigger's parameter.
                      type: string
                    serviceAccountName:
                      description: A ServiceAccount in the same namespace as the Secrets.
                      type: string
                  type: object
                type: array
              azureKeyVault:
                properties:
                  vaultUri:
                    description: Such as https://name.vault.azure.net.
                    type: string
                  secrets:
                    description: What to read.
                    items:
                      description: Gives a parameter the value of one secret.
                      properties:
                        parameter:
                          description: The trigger's parameter.
                          type: string
                        name:
                          description: The secret.
                          type: string
                        version:
                          type: string
                          description: 'Default: the latest.'
                      type: object
                    type: array
                  credentials:
                    properties:
                      clientId:
                        description: The application.
                        type: string
                      tenantId:
                        description: Its tenant.
                        type: string
                      clientSecret:
                        properties:
                          valueFrom:
                            properties:
                              secretKeyRef:
                                properties:
                                  name:
                                    description: The Secret.
                                    type: string
                                  key:
                                    description: The key in it.
                                    type: string
                                type: object
                                description: A key of a Secret, in the same namespace as those of secretTargetRef.
                            type: object
                            description: Where it is kept.
                        type: object
                        description: Its secret.
                    type: object
                    description: A service principal, used unless there is a podIdentity.
                  podIdentity:
                    properties:
                      provider:
                        description: azure-workload, aws or none.
                        type: string
                      identityId:
                        type: string
                        description: 'Azure: the client id. Default: the daemon''s AZURE_CLIENT_ID.'
                      identityTenantId:
                        type: string
                        description: 'Azure: the tenant. Default: the daemon''s AZURE_TENANT_ID.'
                      identityAuthorityHost:
                        type: string
                        description: 'Azure: where tokens are asked for. Default: the daemon''s AZURE_AUTHORITY_HOST.'
                      roleArn:
                        type: string
                        description: 'AWS: the role to assume. Default: the daemon''s own.'
                      externalID:
                        type: string
                        description: 'AWS: the external id that the role''s trust policy asks for.'
                      identityOwner:
                        description: 'AWS: keda (the default), or workload for the role of the workload''s ServiceAccount.'
                        type: string
                    type: object
                    description: A workload identity to read the vault as.
                  cloud:
                    properties:
                      type:
                        description: AzurePublicCloud, AzureUSGovernmentCloud, AzureChinaCloud, AzureGermanCloud
                          or Private.
                        type: string
                      keyVaultResourceURL:
                        type: string
                        description: 'With Private: the resource that tokens are asked for.'
                      activeDirectoryEndpoint:
                        type: string
                        description: 'With Private: where they are asked for.'
                    type: object
                    description: 'Default: the cloud that vaultUri is in.'
                type: object
                description: Secrets in an Azure Key Vault.
              hashiCorpVault:
                properties:
                  address:
                    description: Such as https://vault.example.com:8200.
                    type: string
                  authentication:
                    description: token or kubernetes.
                    type: string
                  secrets:
                    description: What to read.
                    items:
                      description: Gives a parameter the value of one key.
                      properties:
                        parameter:
                          description: The trigger's parameter.
                          type: string
                        path:
                          description: As in Vault's API, so with data/ after the mount for KV version 2.
                          type: string
                        key:
                          description: The key in the secret.
                          type: string
                        type:
                          description: 'secret or secretV2. Default: whichever the reply looks like. pki is not
                            supported.'
                          type: string
                        pkiData:
                          properties:
                            commonName:
                              type: string
                              description: Not supported.
                            altNames:
                              type: string
                              description: Not supported.
                            ipSans:
                              type: string
                              description: Not supported.
                            uriSans:
                              type: string
                              description: Not supported.
                            otherSans:
                              type: string
                              description: Not supported.
                            ttl:
                              type: string
                              description: Not supported.
                            format:
                              type: string
                              description: Not supported.
                          type: object
                          description: Not supported.
                      type: object
                    type: array
                  namespace:
                    type: string
                    description: A namespace of Vault Enterprise.
                  credential:
                    properties:
                      token:
                        type: string
                        description: 'For authentication: token.'
                      serviceAccountName:
                        type: string
                        description: 'For authentication: kubernetes. A ServiceAccount in the scaled object''s namespace.'
                      serviceAccount:
                        type: string
                        description: The path of the daemon's own token, which is the default. No other file is
                          read.
                    type: object
                    description: 'What to log in with. Default: the daemon''s own ServiceAccount token.'
                  role:
                    type: string
                    description: 'For authentication: kubernetes. The role to log in as.'
                  mount:
                    type: string
                    description: 'For authentication: kubernetes. Where that method is mounted, such as kubernetes.'
                type: object
                description: Secrets in HashiCorp Vault.
              podIdentity:
                properties:
                  provider:
                    description: azure-workload, aws or none.
                    type: string
                  identityId:
                    type: string
                    description: 'Azure: the client id. Default: the daemon''s AZURE_CLIENT_ID.'
                  identityTenantId:
                    type: string
                    description: 'Azure: the tenant. Default: the daemon''s AZURE_TENANT_ID.'
                  identityAuthorityHost:
                    type: string
                    description: 'Azure: where tokens are asked for. Default: the daemon''s AZURE_AUTHORITY_HOST.'
                  roleArn:
                    type: string
                    description: 'AWS: the role to assume. Default: the daemon''s own.'
                  externalID:
                    type: string
                    description: 'AWS: the external id that the role''s trust policy asks for.'
                  identityOwner:
                    description: 'AWS: keda (the default), or workload for the role of the workload''s ServiceAccount.'
                    type: string
                type: object
                description: A cloud identity that trusts the daemon, for the trigger to act as.
              oauth2:
                properties:
                  type:
                    description: clientCredentials, which is the default.
                    type: string
                  clientId:
                    description: The client.
                    type: string
                  clientSecret:
                    properties:
                      valueFrom:
                        properties:
                          secretKeyRef:
                            properties:
                              name:
                                description: The Secret.
                                type: string
                              key:
                                description: The key in it.
                                type: string
                            type: object
                            description: A key of a Secret, in the same namespace as those of secretTargetRef.
                        type: object
                        description: Where it is kept.
                    type: object
                    description: The client's secret.
                  tokenUrl:
                    description: The token endpoint.
                    type: string
                  scopes:
                    description: The scopes to ask for.
                    items:
                      type: string
                    type: array
                  tokenUrlParams:
                    additionalProperties:
                      type: string
                    description: Further fields of the request, such as audience.
                    type: object
                type: object
                description: An OAuth 2.0 client, for the trigger to act as.
              awsSecretManager:
                type: object
                description: Not supported.
                x-kubernetes-preserve-unknown-fields: true
              filePath:
                type: string
                description: 'Not supported: a manifest cannot make the daemon read its own files.'
              gcpSecretManager:
                type: object
                description: Not supported.
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            description: Filled in by KEDA only.
            properties:
              scaledobjects:
                type: string
                description: The ScaledObjects that use this.
              scaledjobs:
                type: string
                description: The ScaledJobs that use this.
            type: object
