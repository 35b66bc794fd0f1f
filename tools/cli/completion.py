"""`sayso completion`."""

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a script that makes Tab complete commands.

    \b
    bash, in ~/.bashrc:  eval "$(sayso completion bash)"
    zsh, in ~/.zshrc:    eval "$(sayso completion zsh)"
    fish:                sayso completion fish > ~/.config/fish/completions/sayso.fish
    """
    from click.shell_completion import shell_complete

    shell_complete(ctx.find_root().command, {}, "sayso", "_SAYSO_COMPLETE", f"{shell}_source")
