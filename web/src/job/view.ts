// The job view.
import { fill, h } from "../shared/dom";
import type { View } from "../shared/view";

export const jobView: View = ({ root, url }) => {
  fill(root, h("h1", {}, url.subject));
  return Promise.resolve();
};
