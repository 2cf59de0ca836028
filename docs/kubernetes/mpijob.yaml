# A sweep on two nodes of eight GPUs, for Kubeflow's MPI Operator. The launcher needs no GPU.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: ranksweep
spec:
  slotsPerWorker: 8
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    cleanPodPolicy: Running
    # A wrong or failed row is a result, and no reason to start again.
    backoffLimit: 0
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: launcher
              image: ranksweep
              env:
                - {name: WORLD_SIZES, value: "8,16"}
                - {name: SIZES, value: "1K..1G"}
              command: [ranksweep, run, all_reduce]
              # The table and the result file both go to the pod's log.
              args:
                - --hostfile=/etc/mpi/hostfile
                - --backend=cuda
                - --num-gpu=$(WORLD_SIZES)
                - --set=bytes=$(SIZES)
                - --json=-
    Worker:
      replicas: 2
      template:
        spec:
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
