"""Message passing on graphs. Paddle's sampling and segment functions are not offered."""

from ._C import send_u_recv, send_ue_recv

__all__ = ["send_u_recv", "send_ue_recv"]
