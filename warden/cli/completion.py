"""`warden completion`."""

import click
from click.shell_completion import get_completion_class

from warden.cli.output import json_option, print_json, print_lines

EXAMPLES = """\b
Examples:
  echo 'eval "$(warden completion bash)"' >> ~/.bashrc
  echo 'eval "$(warden completion zsh)"' >> ~/.zshrc
  warden completion fish > ~/.config/fish/completions/warden.fish
"""


@click.command("completion", epilog=EXAMPLES)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@json_option
@click.pass_context
def command(context: click.Context, shell: str, as_json: bool) -> int:
    """Print the script that makes Tab complete Warden's commands."""
    completion = get_completion_class(shell)
    assert completion
    script = completion(context.find_root().command, {}, "warden", "_WARDEN_COMPLETE").source()
    if as_json:
        print_json({"script": script})
    else:
        print_lines([script])
    return 0
