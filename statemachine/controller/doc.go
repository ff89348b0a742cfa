// Package controller is the short way to write a controller. One pure function lists the children that an
// object should have, and a few lines declare what it reads:
//
//	controller.For(decide).Owns(&appsv1.Deployment{}).Setup(mgr)
//
// The watches, the reads, the writes, the status and the RBAC rules follow from that. It is a layer over
// the packages children and adapter, and runs the same pass. Test the function with controllertest.
package controller
