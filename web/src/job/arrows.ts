// A picture's messages, as arrows from the sender's row to the receiver's.
import { colour } from "../shared/theme";
import type { Message } from "./answers";
import type { Scale } from "./layer";
import { clamp } from "./numbers";
import type { Picture } from "./picture";
import type { Rows } from "./rows";

const HEAD = 6;
const HEAD_ANGLE = 0.42;
const NEAR = 4;
const FAR = 1e5; // Canvases drop paths that reach very far outside.

interface Arrow {
  message: Message;
  x: number;
  y: number;
  dx: number;
  dy: number;
}

export class Arrows {
  private readonly arrows: Arrow[] = [];

  constructor(picture: Picture, rows: Rows, scale: Scale) {
    if (!picture.messages?.length) return;
    const places = new Map<number, number>();

    // The threads of a folded process share its row.
    rows.all.forEach(({ thread, process, unfolded }, place) => {
      for (let i = 0; i < (unfolded ? 1 : process.threads); i++) places.set(thread + i, place);
    });
    for (const message of picture.messages) {
      const [sender, receiver] = [places.get(message.sender_thread), places.get(message.receiver_thread)];
      const [x = 0, end = 0] = [message.sent, message.received].map((time) =>
        clamp(scale.x(picture.start + time), -FAR, FAR),
      );

      if (sender === undefined || receiver === undefined) continue;
      this.arrows.push({ message, x, y: rows.y(sender + 0.5), dx: end - x, dy: (receiver - sender) * rows.rowHeight });
    }
  }

  draw(context: CanvasRenderingContext2D): void {
    context.strokeStyle = context.fillStyle = colour("text");
    context.globalAlpha = 0.8;
    for (const { x, y, dx, dy } of this.arrows) {
      const angle = Math.atan2(dy, dx);

      context.beginPath();
      context.moveTo(x, y);
      context.lineTo(x + dx, y + dy);
      context.stroke();
      context.beginPath();
      context.moveTo(x + dx, y + dy);
      for (const turned of [angle - HEAD_ANGLE, angle + HEAD_ANGLE])
        context.lineTo(x + dx - HEAD * Math.cos(turned), y + dy - HEAD * Math.sin(turned));
      context.fill();
    }
    context.globalAlpha = 1;
  }

  near(atX: number, atY: number): Message | undefined {
    let nearest: Message | undefined;
    let least = NEAR;

    for (const { message, x, y, dx, dy } of this.arrows) {
      const along = clamp(((atX - x) * dx + (atY - y) * dy) / (dx * dx + dy * dy || 1), 0, 1);
      const distance = Math.hypot(x + along * dx - atX, y + along * dy - atY);

      if (distance < least) [nearest, least] = [message, distance];
    }
    return nearest;
  }
}
