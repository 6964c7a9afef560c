import click

preload_option = click.option(
    "--preload/--no-preload", default=True, help="Preload the library that records an unchanged program."
)
kernels_option = click.option("--no-kernels", is_flag=True, help="Do not time CpuAcc's and GpuAcc's kernels.")


@click.command()
@click.option(
    "--arch",
    "architecture",
    type=click.Choice(["aarch64", "armv7", "x86_64"]),
    help="The application's architecture.  [default: this machine's]",
)
def preload(architecture: str | None) -> None:
    """Print the path of the library that records an unchanged program.

    `run` uses it by itself. Beside `serve`, a container or the relay:

    \b
    LD_PRELOAD=$(gatord-py preload) ./my_armnn_app
    """
    from gatord_py.native import library_path

    click.echo(library_path(architecture))
