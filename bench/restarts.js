import following from "./restarts/following.js";
import stages from "./restarts/stages.js";

export default async () => {
  await following();
  await stages();
};
