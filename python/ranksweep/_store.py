"""A rank's client of torchrun's store, in a process of its own: python -m ranksweep._store.

The rank may be a C++ program, or may be stuck while it holds the interpreter's lock. It writes a
request on each line of standard input, and gets a line back:

    exchange RANKS SECONDS TEXT   the TEXT of all RANKS, joined by commas; "late!" after SECONDS
    relay INBOX                   the file whose lines are carried to rank 0's INBOX
    finish                        an empty line, once it is safe to leave
"""

import os
import signal
import sys
import threading
import time
import warnings
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from typing import Any, NoReturn

_NO_LIMIT = timedelta(days=20)
"""The launcher decides what is a hang. torch counts milliseconds in 32 bits."""
_TICK_SECONDS = 0.05


class Client:
    def __init__(self) -> None:
        self._rank_process = os.getppid()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            import torch.distributed as dist

        self._root, self._rank, self._size = next(dist.rendezvous("env://"))
        # The store outlives a restart, and a script may start ranksweep several times.
        restart = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
        prefix = f"ranksweep/{restart}/{self._root.add(f'ranksweep/{restart}/{self._rank}', 1)}"

        def connect() -> Any:
            address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
            store = dist.PrefixStore(prefix, dist.TCPStore(*address, is_master=False))
            store.set_timeout(_NO_LIMIT)
            return store

        self._store = connect()
        self._steps: Counter[str] = Counter()
        self._inbox = ""
        self._outbox, self._outbox_input = os.pipe()
        os.set_blocking(self._outbox, False)
        self._unsent = b""
        self._mail_counts: Counter[int] = Counter()
        self._is_finished = False
        # A connection of its own, since the other one blocks while it waits.
        self._courier = threading.Thread(target=self._carry_mail, args=(connect(),))
        self._courier.start()

    def exchange(self, ranks: str, seconds: str, text: str) -> str:
        team = hash(tuple(map(int, ranks.split(","))))
        self._steps[ranks] += 1
        step = self._steps[ranks]
        self._store.set(f"{team}/{self._rank}/{step}", text)
        keys = [f"{team}/{rank}/{step}" for rank in ranks.split(",")]
        if float(seconds) > 0:
            # The store's own timeout cannot be told from a broken connection.
            start = time.monotonic()
            while not self._store.check(keys):
                if (waited := time.monotonic() - start) > float(seconds):
                    return "late!"
                time.sleep(min(waited / 10, _TICK_SECONDS))
        texts = b",".join(self._store.multi_get(keys))
        # All ranks are past the step before.
        self._store.delete_key(f"{team}/{self._rank}/{step - 1}")
        return texts.decode()

    def relay(self, inbox: str) -> str:
        self._inbox = inbox
        return f"/proc/{os.readlink('/proc/self')}/fd/{self._outbox_input}"

    def finish(self) -> str:
        """Rank 0 or its torchrun hosts the store, so it stays until the others have left."""
        self._is_finished = True
        self._courier.join()
        if self._rank > 0:
            self._store.add("left", 1)
        while self._rank == 0 and self._store.add("left", 0) < self._size - 1:
            time.sleep(_TICK_SECONDS)
        return ""

    def _carry_mail(self, store: Any) -> None:
        """It goes on for a second after the rank has died, for the watchdog's last words."""
        ticks_left = round(1 / _TICK_SECONDS)
        with suppress(RuntimeError, OSError):
            while ticks_left > 0 and not store.check(["over"]):
                if self._is_finished:
                    return
                if self._rank > 0:
                    self._send(store)
                elif self._inbox:
                    self._collect(store)
                ticks_left -= os.getppid() != self._rank_process
                time.sleep(_TICK_SECONDS)
            # The torchrun of one host does not end the ranks of another.
            if self._rank == 0:
                store.set("over", "")
        self.end_rank()

    def _send(self, store: Any) -> None:
        with suppress(BlockingIOError):
            self._unsent += os.read(self._outbox, 1 << 20)
        lines, newline, self._unsent = self._unsent.rpartition(b"\n")
        if lines:
            store.set(f"mail/{self._rank}/{self._mail_counts[self._rank]}", lines + newline)
            self._mail_counts[self._rank] += 1

    def _collect(self, store: Any) -> None:
        with open(self._inbox, "ab", buffering=0) as inbox:
            for rank in range(1, self._size):
                while store.check([key := f"mail/{rank}/{self._mail_counts[rank]}"]):
                    inbox.write(store.get(key))
                    store.delete_key(key)
                    self._mail_counts[rank] += 1

    def end_rank(self) -> NoReturn:
        if os.getppid() == self._rank_process:
            os.kill(self._rank_process, signal.SIGTERM)
        os._exit(1)


def serve() -> None:
    # torch may print to standard output, which is for answers alone.
    with open(os.dup(1), "w", buffering=1) as answers:
        os.dup2(2, 1)
        client = Client()
        try:
            for line in sys.stdin:
                request, *arguments = line.removesuffix("\n").split(" ")
                print(getattr(client, request)(*arguments), file=answers)
                if request == "finish":
                    # Unloading torch takes a second.
                    os._exit(0)
        except BrokenPipeError:
            pass
        except RuntimeError:
            client.end_rank()


if __name__ == "__main__":
    serve()
