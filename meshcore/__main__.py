"""`python -m meshcore` is the `meshcore` command."""

from importlib import import_module

if __name__ == "__main__":
    # By name, since in a clone the package stands beside this one.
    import_module("meshcore.transports.cli.main").main()
