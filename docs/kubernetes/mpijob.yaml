# A sweep on two nodes of eight GPUs, for Kubeflow's MPI Operator. The launcher needs no GPU.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ranksweep-results
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: ranksweep-sweep
spec:
  slotsPerWorker: 8
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    cleanPodPolicy: Running
    # A wrong or failed row is a result, and no reason to start again.
    backoffLimit: 0
    activeDeadlineSeconds: 7200
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: launcher
              image: ranksweep
              # Set NCCL_* here. The launcher passes those variables on to the ranks.
              env:
                - {name: WORLD_SIZES, value: "8,16"}
                - {name: SIZES, value: "1K..1G"}
                - {name: RESULT_FILE, value: /results/all_reduce.json}
              command: [ranksweep, run, all_reduce]
              args:
                - --hostfile=/etc/mpi/hostfile
                - --backend=cuda
                - --num-gpu=$(WORLD_SIZES)
                - --set=bytes=$(SIZES)
                - --json=$(RESULT_FILE)
              # Only the launcher needs this volume.
              volumeMounts:
                - {name: results, mountPath: /results}
          volumes:
            - {name: results, persistentVolumeClaim: {claimName: ranksweep-results}}
    Worker:
      replicas: 2
      template:
        spec:
          tolerations: [{key: nvidia.com/gpu, operator: Exists}]
          containers:
            - name: worker
              image: ranksweep
              env:
                - name: K8S_NODE_NAME
                  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
              # sshd gives a rank none of the container's variables, unless it is told to.
              command: [/usr/sbin/sshd, -De]
              args: [-oStrictModes=no, "-oSetEnv=K8S_NODE_NAME=$(K8S_NODE_NAME)"]
              readinessProbe:
                tcpSocket: {port: 22}
              resources:
                limits: {nvidia.com/gpu: 8}
              volumeMounts:
                - {name: shared-memory, mountPath: /dev/shm}
          volumes:
            - {name: shared-memory, emptyDir: {medium: Memory}}
