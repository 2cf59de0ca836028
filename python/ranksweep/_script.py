"""The user's file: how it was started, and so how its ranks are."""

import os
import sys
from collections.abc import Sequence

from ranksweep import _engine
from ranksweep._errors import is_users_file
from ranksweep._program import Program
from ranksweep._registry import Declaration
from ranksweep._trees import attributes_of


def _user_files() -> list[str]:
    """What has been imported and is not installed, in an order that is the same on every rank."""
    modules = sorted(sys.modules.items())
    files = [
        attributes_of(module).get("__file__")
        for _, module in modules
        if isinstance(module, type(sys))
    ]
    return [os.path.abspath(f) for f in files if f and is_users_file(f) and os.path.isfile(f)]


class Script(Program):
    """`argv` is the part of the command line that is ranksweep's."""

    def __init__(self, benchmarks: dict[str, Declaration], argv: Sequence[str]) -> None:
        super().__init__(benchmarks)
        python, *words = sys.orig_argv
        self.hidden_command = []
        """What the launcher has started this process for, if it has. See `Program::command`."""
        while words[0] == "-X" and words[1].startswith(("_", "/")):
            self.hidden_command.append(words[1])
            del words[:2]

        main = sys.modules["__main__"]
        module = main.__spec__ and main.__spec__.name.removesuffix(".__main__")
        # The file may have taken its own flags out of sys.argv, so that is counted only at need.
        end = next(
            (end for end, word in enumerate(words, 1) if word in (sys.argv[0], module)),
            len(words) - len(sys.argv) + 1,
        )
        (*options, script), typed = words[:end], words[end:]
        self.typed_words = [python, *options, script]
        self.words = [sys.executable, *options, script if module else str(main.__file__)]
        self.files = [_engine.__file__, str(main.__file__), *_user_files()]

        ours, own = list(argv), []
        for word in typed:
            if ours[:1] == [word]:
                del ours[0]
            else:
                own.append(word)
        self.own_flags = own
        self.can_be_repeated = not ours
        # All of them, since the file's parser may also read those that it passes on.
        self.arguments = typed if own or ours else []
