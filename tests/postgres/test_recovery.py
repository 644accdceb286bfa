"""What the manual says of backups, standbys and TLS."""

import shutil
import subprocess

import trio

from meshcore import open_mesh

from ..behaviour.scenes import PNG, drain, texts
from ..support import missing, refused, serving
from .rig import nodes, sql, until
from .server import USER, Postgres, throwaway

WRITER, READER = "acme/writer", "acme/reader"


async def test_a_dump_of_a_running_mesh_restores(postgres, postgres_url):
    async with open_mesh(postgres_url) as mesh:
        writer, token = await mesh.agent(WRITER), await mesh.token((await mesh.agent(READER)).handle)
        await writer.send(READER, "Pending\0", images=[image := await writer.upload(PNG)])
        postgres.run("pg_dump", "--format=custom", "--schema=meshcore", "--file=mesh.dump", postgres_url)
    restored = postgres.new_database()
    postgres.run("pg_restore", "--no-owner", f"--dbname={restored}", "mesh.dump")
    async with open_mesh(restored) as mesh:
        reader = await mesh.sign_in(token)
        assert texts(await drain(reader)) == ["Pending\0"]
        assert (await reader.image(image)).content == PNG


async def test_nodes_follow_a_failover_to_a_standby_that_lags(postgres):
    with throwaway("-c fsync=off") as primary:
        standby = Postgres(primary.folder / "standby", primary.settings)
        url = primary.url().replace("@", f"@127.0.0.1:{standby.port},")
        async with nodes(url) as [one, other]:
            writer, reader = await one.agent(WRITER), await other.agent(READER)
            await writer.send(READER, "Replicated")
            # With no primary named in its settings, it gets nothing that is committed after this.
            primary.run("pg_basebackup", "-d", primary.url(), "-D", "standby/data", "-c", "fast", "--no-sync")
            (standby.folder / "data/standby.signal").touch()
            standby.start()
            try:
                lost = await writer.send(READER, "Not replicated")
                primary.stop()
                await until(lambda: one.node.trouble and other.node.trouble)
                sql(standby.url(), "SELECT pg_promote()")
                await until(lambda: one.node.trouble is other.node.trouble is None)
                assert (await writer.send(READER, "On the new primary")).id == lost.id
                assert texts(await drain(reader)) == ["Replicated", "On the new primary"]
            finally:
                standby.stop()


async def test_nodes_work_over_tls_and_check_the_certificate(own_postgres):
    if not shutil.which("openssl"):
        missing("openssl")
    data = own_postgres.folder / "data"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost"
    for name in ("server", "stranger"):
        files = "-keyout", f"{name}.key", "-out", f"{name}.crt"
        subprocess.run(
            ["openssl", *request.split(), *files], cwd=data, user=USER, check=True, capture_output=True
        )
    sql(own_postgres.url(), "ALTER SYSTEM SET ssl = on")
    await trio.to_thread.run_sync(own_postgres.stop, "fast")
    await trio.to_thread.run_sync(own_postgres.start)
    url = own_postgres.new_database().replace("127.0.0.1", "localhost")
    url += f"?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={data}/"
    with refused("store_unavailable", "certificate verify failed"):
        async with open_mesh(url + "stranger.crt"):
            pass
    async with nodes(url + "server.crt") as [one, other]:
        writer, reader = await one.agent(WRITER), await other.agent(READER)
        async with serving(reader, lambda message: message.text):
            assert (await writer.ask(READER, "x" * 16_000)).text == "x" * 16_000
