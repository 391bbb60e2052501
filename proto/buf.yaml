version: v2
lint:
  use: [STANDARD]
  # The services are `Skills` and `Registry`, and three calls answer with the same `Invocation`.
  except: [SERVICE_SUFFIX, RPC_RESPONSE_STANDARD_NAME, RPC_REQUEST_RESPONSE_UNIQUE]
  # `PublishTogether` takes the same stream of pieces as `Publish`.
  ignore_only: {RPC_REQUEST_STANDARD_NAME: [skillet/v1/registry.proto]}
breaking:
  use: [FILE]
