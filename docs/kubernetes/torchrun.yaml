# all_reduce_perf on two nodes of eight GPUs, with no operator, no ssh and no root.
apiVersion: v1
kind: Service
metadata:
  name: ranksweep
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {job-name: ranksweep}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ranksweep
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  # Not backoffLimit, under which another pod's failure deletes the first pod with its log.
  backoffLimitPerIndex: 0
  activeDeadlineSeconds: 3600
  template:
    spec:
      subdomain: ranksweep
      restartPolicy: Never
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      securityContext: {runAsNonRoot: true, runAsUser: 1000}
      containers:
        - name: ranks
          image: ranksweep
          env:
            - {name: FIRST_POD, value: ranksweep-0.ranksweep}
            - {name: GPUS_PER_NODE, value: "8"}
            - {name: LARGEST_SIZE, value: 8G}
            - name: NODE_RANK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: K8S_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          command:
            - torchrun
            - --nnodes=2
            - --nproc-per-node=$(GPUS_PER_NODE)
            - --node-rank=$(NODE_RANK)
            - --master-addr=$(FIRST_POD)
          # The table goes to the log of the first pod.
          args: [-m, ranksweep, all_reduce_perf, -b, "8", -e, $(LARGEST_SIZE), -f, "2"]
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          resources:
            limits: {nvidia.com/gpu: 8}
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
            # torchrun itself needs a temporary folder.
            - {name: temporary, mountPath: /tmp}
      volumes:
        - {name: shared-memory, emptyDir: {medium: Memory}}
        - {name: temporary, emptyDir: {}}
