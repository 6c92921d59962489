"""Inspect's own Python tool, offered only where its code cannot find the answers."""

import tempfile
from pathlib import Path

from inspect_ai.model import ChatMessage, ChatMessageAssistant, execute_tools
from inspect_ai.tool import ToolCall, python
from inspect_ai.util import ComposeConfig, ComposeService, SandboxEnvironmentSpec, sandbox

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.options import SALT_VARIABLE
from chemlab_gym.text.episode import Episode

NAME, IMAGE = "python", "python:3.12-bookworm"
MAX_CALLS, SECONDS = 50, 120
SHORTEST_SALT = 16  # code could try every shorter one against the readings

# It prints no value, as Inspect logs what a sandbox prints.
_PROBE = "import os, sys; print(sys.argv[1] in os.environ or any(map(os.path.exists, sys.argv[2:])))"


class PythonTool:
    rule = f"\nYou may also call {NAME}, up to {MAX_CALLS} times. Those calls are not counted among the others."

    def __init__(self, mode: str, salt: str, image: str, task_file: str | None) -> None:
        if mode != "tools":
            raise ChemLabError(f"python=true needs mode=tools, not {mode}")
        if len(salt) < SHORTEST_SALT:
            raise ChemLabError(
                f"with python=true the model could compute the answers of public tasks; set {SALT_VARIABLE} to a "
                f"random secret of {SHORTEST_SALT} or more characters"
            )
        # Stated in full, or Inspect would build any Dockerfile in the working folder, which may copy that folder.
        service = ComposeService(image=image, command="tail -f /dev/null", init=True, network_mode="none")
        self.sandbox = SandboxEnvironmentSpec("docker", ComposeConfig(services={"default": service}))
        self.tool = python(timeout=SECONDS)
        self._secrets = [str(Path(name).resolve()) for name in (".env", task_file) if name and Path(name).exists()]

    async def check(self, episode: Episode) -> None:
        """`--sandbox` can replace ours, so look from inside whichever one this sample got."""
        if NAME in episode.toolbox:
            raise ChemLabError(f"the task has its own tool {NAME}; rename it")
        with tempfile.NamedTemporaryFile() as marker:
            command = ["python3", "-c", _PROBE, SALT_VARIABLE, marker.name, *self._secrets]
            seen = await sandbox().exec(command, timeout=SECONDS)
        if not seen.success:
            raise ChemLabError(f"the sandbox cannot run python3: {shown(seen.stderr, 300)}")
        if seen.stdout.strip() != "False":
            raise ChemLabError(
                f"this sandbox sees the evaluator's files or {SALT_VARIABLE}, so the model's code could compute the "
                "answers; use a container that shares neither"
            )

    async def run(self, call: ToolCall) -> ChatMessage:
        messages, _ = await execute_tools([ChatMessageAssistant(content="", tool_calls=[call])], [self.tool])
        return messages[0]
