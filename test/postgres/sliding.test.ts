import { slidingContract } from "../store/sliding.js";
import { useCluster } from "./cluster.js";

const cluster = useCluster();

slidingContract(() => ({ databaseUrl: cluster.newDatabase() }));
