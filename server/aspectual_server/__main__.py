"""`python -m aspectual_server`, which is what `aspectual serve` and a local client run."""

if __name__ == "__main__":
    from aspectual_server.cli import serve

    serve(prog_name="aspectual serve", auto_envvar_prefix="ASPECTUAL")
