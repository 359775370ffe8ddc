# Runs one Job for each message in the queue `videos`, up to 10 at once. No scaling ends a running Job.
# It needs a Secret with the broker's address:
#   kubectl create secret generic rabbitmq --from-literal=host=amqp://USER:PASSWORD@HOST:5672/
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  name: transcode
spec:
  maxReplicaCount: 10
  successfulJobsHistoryLimit: 5
  failedJobsHistoryLimit: 5
  scalingStrategy:
    # AMQP counts only the messages that no Job has taken, so running Jobs must not be set against them.
    strategy: accurate
  jobTargetRef:
    backoffLimit: 2
    template:
      spec:
        restartPolicy: Never
        containers:
          - name: worker
            # Yours to build: Python, aio-pika and job_worker.py. The sandbox runs the command without an image.
            image: registry.example/transcode
            command: [python, job_worker.py]
            env:
              - {name: QUEUE, value: videos}
              - {name: SECONDS_PER_MESSAGE, value: "2"}
              - name: AMQP_URL
                valueFrom:
                  secretKeyRef: {name: rabbitmq, key: host}
  triggers:
    - type: rabbitmq
      metadata:
        hostFromEnv: AMQP_URL
        queueName: videos
        mode: QueueLength
        value: "1"
