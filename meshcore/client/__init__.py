"""What programs call. It is written once, on anyio, over a Link, and so runs on every transport."""
