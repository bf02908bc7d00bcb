"""foldwise completion"""

from typing import Literal


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print the script that completes commands and flags in a shell.

    Example: source <(foldwise completion bash)

    Parameters
    ----------
    shell
        The shell to write it for.
    """
    from foldwise._cli.app import app

    print(app.generate_completion(shell=shell))
